#include "common/base/signals.hpp"

#include <array>
#include <csignal>

#include <sys/signalfd.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord {

SignalPipe::SignalPipe(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw Error("cannot watch signals: {}", errno_text());
}

std::optional<int> SignalPipe::take() {
  signalfd_siginfo info{};
  if (::read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

std::string signal_name(int signal) {
  // sigabbrev_np would need glibc 2.32, and the portable build promises 2.28.
  constexpr std::array names{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                             "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                             "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                             "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS"};
  if (signal < 1 || signal > std::ssize(names)) return fmt::format("signal {}", signal);
  return fmt::format("SIG{}", names[signal - 1]);
}

}  // namespace coord
