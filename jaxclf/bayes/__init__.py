"""Classifiers that apply Bayes' theorem to estimated class laws."""
