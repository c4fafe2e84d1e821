"""Classifying many recordings: on all cores, resumably, into the tables that other tools open."""
