"""Naive Bayes."""

from nearkin.bayes._classifier import NaiveBayes
