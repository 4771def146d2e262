"""Scheduled re-scoring: stored state, increments, windows, and the guards that stop a bad night."""
