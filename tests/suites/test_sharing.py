import numpy as np

from suites.checking.product_cache import ProductCache, digest


def test_a_product_is_computed_once_unless_its_file_is_damaged(tmp_path):
    a, calls = np.arange(12.0).reshape(3, 4), []

    def product(products):
        def compute():
            calls.append(1)
            return a @ a.T, np.ones((3, 3), np.float32)

        value, sizes = products.product(digest(a) + digest(a.T), (3, 3), compute)
        assert (value == a @ a.T).all() and (sizes == 1).all()
        return len(calls)

    assert [product(ProductCache(tmp_path / "products")) for _ in range(2)] == [1, 1]
    (file,) = (tmp_path / "products").iterdir()
    for damaged in (b"", b"\1" + file.read_bytes()[1:], file.read_bytes()[:-8]):
        file.write_bytes(damaged)
        assert len(calls) + 1 == product(ProductCache(tmp_path / "products"))


def test_factors_with_the_same_bytes_differ_by_their_shapes():
    a = np.arange(16.0)
    assert len({digest(each) for each in (a.reshape(4, 4), a.reshape(4, 4).T, a.reshape(2, 8))}) == 3
