"""Child processes that read what may grow when read, so that the worst outcome is a quick refusal."""
