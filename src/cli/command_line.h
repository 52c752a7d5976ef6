// The graphweld command: its progress line, its messages and its exit status.
#pragma once

// It lives in the toolchain library, so that the command needs no copy of the compiler.
extern "C" [[gnu::visibility("default")]] int graphweld_command_line(int count, char** words);
