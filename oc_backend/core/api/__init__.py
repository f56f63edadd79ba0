"""What users call: guides, batches, recognizers and logits."""
