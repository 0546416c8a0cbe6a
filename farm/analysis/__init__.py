"""Works out what changed between runs, how fast a device can be, and why a kernel is picked."""
