"""The operations of benchdnn, which share one mechanism each for layouts, types and attributes."""
