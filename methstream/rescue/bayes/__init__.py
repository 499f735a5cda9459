"""`--method bayes`: likelihoods with methylation learned from the sample. See docs/rescue-model.md."""
