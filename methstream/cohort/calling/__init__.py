"""Call the samples of a cohort together. docs/cohorts.md has the model."""
