#include "server/replica/tasks.h"

#include <gtest/gtest.h>

#include "simulation/pretend_time.h"

namespace pqkx::simulation {
namespace {

async::Task<Status> TakeAMissingValue() {
  Status(Error(Reason::kInternal, "a planted bug")).value();
  co_return Status();
}

async::Task<Status> Succeed() { co_return Status(); }

TEST(TasksDeathTest, ABugInATaskOrItsCallbackEndsTheProgramAndIsNamed) {
  PretendTime time;
  server::replica::Tasks tasks(time);
  EXPECT_DEATH(tasks.Start(TakeAMissingValue()), "a planted bug");
  EXPECT_DEATH(tasks.Start(Succeed(), [](const Status&) { throw std::logic_error("another bug"); }),
               "another bug");
}

}  // namespace
}  // namespace pqkx::simulation
