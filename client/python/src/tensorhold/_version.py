"""The release. CMake reads it here too, for the server, the command and the C++ library."""

__version__ = "0.1.0"
