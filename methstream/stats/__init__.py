"""The analyses of mstats. Each draws on a stream of sites once and keeps sums, never the sites."""
