"""The one pipeline that serves training, identification and evaluation."""
