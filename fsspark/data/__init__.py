"""What any input becomes: records, documents, a corpus, and the protocols that text and tables both meet."""
