"""Tests of any kernel, written in Python. The author gives the launch and the mathematics."""
