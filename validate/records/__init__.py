"""Judging customer records: who came when, and when and where they were served."""
