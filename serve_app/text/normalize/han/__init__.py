"""What the rules of Chinese and Japanese share."""
