"""Starts, resumes, finds and follows runs, on this machine or on a shared farm."""
