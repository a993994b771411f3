"""Weibull proportional hazards: one likelihood, under the classical fit and under SurvEMVS."""
