// Tests on several ranks of MPICH, which is loaded by name so that building needs none of it.

#include <csignal>

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

namespace {

constexpr int mpi_comm_world = 0x44000000;
constexpr int mpi_int = 0x4c000405;
constexpr int mpi_sum = 0x58000003;
int rank = 0;

template <class... Arguments>
void mpi(const char* function, Arguments... arguments) {
  static void* const library = ::dlopen("libmpich.so.12", RTLD_NOW | RTLD_GLOBAL);
  reinterpret_cast<int (*)(Arguments...)>(::dlsym(library, function))(arguments...);
}

int sum_of(int value) {
  int sum = 0;
  mpi("MPI_Allreduce", &value, &sum, 1, mpi_int, mpi_sum, mpi_comm_world);
  return sum;
}

TEST(Ranks, Pass) { EXPECT_EQ(sum_of(rank + 1), 3); }

TEST(Ranks, Skip) { GTEST_SKIP() << "not here"; }

TEST(Ranks, Fail) {
  ASSERT_EQ(rank, 0);
  sum_of(1);
}

struct Together : testing::Test {
  void TearDown() override {
    if (HasFailure()) sum_of(0);
  }
};

TEST_F(Together, FailBeforeTearDown) { EXPECT_EQ(rank, 0); }

TEST(Ranks, Crash) {
  if (rank == 1) std::raise(SIGSEGV);
  sum_of(1);
}

TEST(Ranks, Hang) {
  if (rank == 1) ::pause();
}

TEST(Ranks, Last) { EXPECT_EQ(sum_of(2), 4); }

}  // namespace

int main(int argc, char** argv) {
  mpi("MPI_Init", &argc, &argv);
  mpi("MPI_Comm_rank", mpi_comm_world, &rank);
  testing::InitGoogleTest(&argc, argv);
  // As most such programs do.
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  const int status = RUN_ALL_TESTS();
  mpi("MPI_Finalize");
  return status;
}
