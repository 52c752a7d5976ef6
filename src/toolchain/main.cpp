#include "cli/command_line.h"

int main(int count, char** words) { return graphweld_command_line(count, words); }
