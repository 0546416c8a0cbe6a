"""The built-in `training` suite: small networks that really learn on the device."""
