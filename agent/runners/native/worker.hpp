#pragma once

namespace coord::runners {

/// The main function of a worker that runs a compiled test program and speaks worker_protocol.hpp for it.
/// If the program is killed by a signal, so is this process.
int native_worker_main();

}  // namespace coord::runners
