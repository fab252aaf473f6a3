"""Classifiers with linear scores, learned without a model of the classes."""
