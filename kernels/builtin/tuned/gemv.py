"""Products with few rows, which are bound by reading b once: along its columns, or along its rows."""

import itertools
from collections.abc import Iterator
from typing import ClassVar

from kernels.builtin.tuned.method import SPLITS, Dispatch, Method, Setting, operands, splits_up_to
from kernels.builtin.tuned.product import Product, ceil_div
from kernels.devices import DeviceFacts
from kernels.planning.plan import number_of

_WORK_ROWS = (1, 2, 4, 8)
_MOST_ROWS_TRIED = 32
_GPU_LOAD_BYTES = 16


class _Gemv(Method):
    def arranged(self, product: Product) -> Product:
        return product.lying()

    def _defines(self, product: Product, setting: Setting, aligned: bool) -> dict[str, int]:
        term = product.terms[0]
        types = {"A_TYPE": number_of(term.a.dtype), "B_TYPE": number_of(term.b.dtype)}
        # A CPU loads any vector as fast, and so needs one program fewer.
        return {**setting, **types, "ALIGNED": aligned and _group_size(setting) > 1}


class Dots(_Gemv):
    name = "dots"
    terms_at_once = 2
    space: ClassVar = {
        "WIDTH": (4, 8, 16),
        "LANES": (1, 8, 16, 32, 64, 128, 256),
        "TEAMS": (1, 2, 4, 8, 16),
        "WORK_COLUMNS": (1, 2, 4, 8),
        "UNROLL": (1, 2, 4),
        "WORK_ROWS": _WORK_ROWS,
        "SPLITS": SPLITS,
    }

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        width, depth = _width(product, device), product.terms[0].depth
        if device.is_wide:
            rows = _work_rows(product, 8)
            items = min(128, device.max_group_size, device.local_memory // (8 * rows * min(rows, 4)))
            # Each lane has at least four vectors to read.
            lanes = max(n for n in (8, 16, 32, 64, 128) if n <= max(8, min(depth // (4 * width), items)))
            teams = max(n for n in self.space["TEAMS"] if n * lanes <= max(lanes, items))
            shape = (lanes, teams, min(rows, 4), 2, rows)
        else:
            rows = _work_rows(product, 4)
            shape = (1, 1, 4 if rows <= 2 or width == 16 else 2, 1, rows)
        setting = dict(zip(self.space, (width, *shape, 1), strict=True))
        groups = product.matrices * self._tiles(product, setting)
        return setting | {"SPLITS": splits_up_to(min(device.compute_units / groups, depth / 4096))}

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if product.rows > _MOST_ROWS_TRIED:
            return
        default = self.default(product, device)
        teams = ((32, 4), (64, 2), (128, 1), (256, 1)) if device.is_wide else ((1, 1),)
        for (lanes, count), columns in itertools.product(teams, (1, 2, 4) if device.is_wide else (2, 4, 8)):
            yield {**default, "LANES": lanes, "TEAMS": count, "WORK_COLUMNS": columns}

    def misfit(self, product: Product, setting: Setting) -> str | None:
        if len({(term.a.dtype, term.b.dtype) for term in product.terms}) > 1:
            return "takes its two pairs of operands only in the same types"
        return None

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        return 4 * setting["TEAMS"] * setting["WORK_ROWS"] * setting["WORK_COLUMNS"] * (setting["LANES"] + 1)

    def _tiles(self, product: Product, setting: Setting) -> int:
        across = ceil_div(product.columns, setting["TEAMS"] * setting["WORK_COLUMNS"])
        return ceil_div(product.rows, setting["WORK_ROWS"]) * across

    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch:
        width, second = setting["WIDTH"], product.terms[1] if product.terms[1:] else None
        aligned = all(
            product.is_aligned(0, width, term.a.at, term.a.down)
            and product.is_aligned(1, width, term.b.at, term.b.across)
            for term in product.terms
        )
        defines, tiles = self._defines(product, setting, aligned), self._tiles(product, setting)
        own = (second.depth if second else 0, *operands(second))
        return Dispatch(defines, tiles, _group_size(setting), own)


class Rows(_Gemv):
    name = "rows"
    space: ClassVar = {
        "WIDTH": (4, 8, 16),
        "WORK_VECTORS": (1, 2, 4, 8),
        "LANES": (1, 4, 8, 16, 32),
        "TEAMS": (1, 8, 16, 32, 64),
        "UNROLL": (1, 4, 8),
        "WORK_ROWS": _WORK_ROWS,
        "SPLITS": SPLITS,
    }

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        width, rows = _width(product, device), _work_rows(product, 4)
        if not device.is_wide:
            setting = dict(zip(self.space, (width, 8 // rows, 1, 1, 1, rows, 1), strict=True))
            # Neighbouring groups then go through the same few pages, which the core has still mapped.
            return setting | {"SPLITS": splits_up_to(product.terms[0].depth / (64 * rows))}
        fitting = min(device.max_group_size, device.local_memory // (8 * width * rows))
        most = min(512 if rows == 1 else 256, fitting)
        teams = max(n for n in self.space["TEAMS"] if 8 * n <= max(8, most))
        setting = dict(zip(self.space, (width, 1, 8, teams, 4, rows, 1), strict=True))
        # A split takes a second launch, so the read must be long, or far too few groups at work.
        items = product.matrices * self._tiles(product, setting) * _group_size(setting)
        most_splits = min(2048 * device.compute_units / items, product.terms[0].depth / (64 * teams))
        return setting | {"SPLITS": splits_up_to(most_splits)}

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if product.rows > _MOST_ROWS_TRIED:
            return
        default = self.default(product, device)
        if device.is_wide:
            shapes = [{"LANES": n, "TEAMS": teams} for n, teams in ((8, 64), (8, 32), (16, 16), (32, 8))]
        else:
            shapes = [{"WORK_VECTORS": n} for n in (2, 4, 8) if n * default["WORK_ROWS"] <= 16]
        for shape, splits in itertools.product(shapes, (1, 4, 16, 64)):
            if splits == 1 or 32 * splits <= product.depth:
                yield {**default, **shape, "SPLITS": splits}

    def misfit(self, product: Product, setting: Setting) -> str | None:
        if product.columns < (width := setting["WIDTH"]) or any(term.b.across != 1 for term in product.terms):
            return f"needs the larger operand to have {width} or more adjacent elements for each term"
        return None

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        return 4 * _group_size(setting) * setting["WORK_ROWS"] * setting["WORK_VECTORS"] * setting["WIDTH"]

    def _tiles(self, product: Product, setting: Setting) -> int:
        across = ceil_div(product.columns, setting["LANES"] * setting["WORK_VECTORS"] * setting["WIDTH"])
        return ceil_div(product.rows, setting["WORK_ROWS"]) * across

    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch:
        b = product.terms[0].b
        aligned = product.is_aligned(1, setting["WIDTH"], b.at, b.down, product.columns)
        defines, tiles = self._defines(product, setting, aligned), self._tiles(product, setting)
        return Dispatch(defines, tiles, _group_size(setting))


def _width(product: Product, device: DeviceFacts) -> int:
    return _GPU_LOAD_BYTES // product.terms[0].b.dtype.size if device.is_wide else device.float_vector


def _work_rows(product: Product, most: int) -> int:
    return next(n for n in _WORK_ROWS if n >= min(product.rows, most))


def _group_size(setting: Setting) -> int:
    return setting["LANES"] * setting["TEAMS"]
