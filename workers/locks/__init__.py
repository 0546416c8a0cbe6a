"""Lock files through which all processes of a host share its devices and its memory."""
