"""Plumbing shared by every job: files, time limits, progress, optional libraries, safe text."""
