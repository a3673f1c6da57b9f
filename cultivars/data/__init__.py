"""From what users pass to checked, labelled, dated arrays."""
