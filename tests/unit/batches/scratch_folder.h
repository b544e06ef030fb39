#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "extensions/batches/folder.h"
#include "lib/base/uuid.h"

namespace warmroute::batches {

class ScratchFolder : public testing::Test {
 protected:
  ScratchFolder() { folder_.create(); }
  ~ScratchFolder() override { std::filesystem::remove_all(folder_.path()); }

  Folder folder_{testing::TempDir() + "warmroute-" + random_uuid(), 1 << 30};
};

}  // namespace warmroute::batches
