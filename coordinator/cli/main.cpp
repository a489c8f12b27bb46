#include "coordinator/cli/program.hpp"
#include "coordinator/cli/refused_run.hpp"

int main(int argc, char** argv) {
  using namespace coord;
  std::optional<commands::EarlierReports> earlier;
  if (argc > 1 && argv[1] == std::string_view("run")) earlier.emplace(Strings(argv + 2, argv + argc));
  const int status = cli::run_program(commands::program(), argc, argv);
  if (status != 0 && earlier) earlier->withdraw();
  return status;
}
