#include "coordinator/cli/program.hpp"

int main(int argc, char** argv) { return coord::cli::run_program(coord::commands::program(), argc, argv); }
