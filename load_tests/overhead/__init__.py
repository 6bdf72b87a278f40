"""The cluster's own cost, against a bare gRPC echo: python -m load_tests.overhead"""
