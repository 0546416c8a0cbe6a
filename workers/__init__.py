"""Gets a batch of trials done on a device, whatever breaks."""
