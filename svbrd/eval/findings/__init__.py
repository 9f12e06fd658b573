"""How two classes drive differently: each behaviour compared like with like."""
