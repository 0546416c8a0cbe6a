"""Runs a user's own gtest or benchdnn program in place of clfarm's kernels."""
