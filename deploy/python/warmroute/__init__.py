"""The warmroute program, which lies in this package's bin folder."""
