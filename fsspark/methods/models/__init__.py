"""Fitted models, and the methods that ask one: relieff, permutation, rfe and boruta."""
