"""What a pass means: strong inputs, derived bounds, poison and guard bands. See docs/design/checking.md."""
