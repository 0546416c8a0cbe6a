"""What the references share: their base class, the filling of inputs, and the way to a stored result."""
