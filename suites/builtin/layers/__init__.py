"""The built-in `layers` suite: one batch normalisation behind decoders and encoders, after ArmNN's."""
