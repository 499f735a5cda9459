"""The route for Bismark users: find the places of the reads that Bismark set aside as ambiguous."""
