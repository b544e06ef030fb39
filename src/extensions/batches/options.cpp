#include "extensions/batches/settings.h"

namespace warmroute {

void add_batches_options(flags::Table& table, BatchSettings& settings) {
  table.section("Files and batches");
  table.add("enable-batch-api", flags::toggle(settings.enabled),
            "Serve OpenAI's /v1/files and /v1/batches.");
  table.add("file-storage-class", flags::choice(settings.storage_class, {"local_file"}),
            "Where files are kept.");
  table.add("file-storage-path", flags::text(settings.storage_path, "FOLDER"),
            "The folder for files and for the state of batches. One router uses it at a time.");
  table.add("file-storage-max-size", flags::bytes(settings.max_storage_bytes, 1 << 20),
            "When the folder holds this much, uploads are refused and batches wait.");
  table.add("file-max-size", flags::bytes(settings.max_file_bytes, 1), "The largest upload.");
  table.add("file-retention", flags::seconds(settings.retention),
            "How long files and finished batches are kept. 0 keeps them for ever.");
  table.add("batch-processor", flags::choice(settings.processor, {"local"}),
            "What runs the batches: this router.");
  table.add("batch-concurrency", flags::integer(settings.concurrency, 1, 1024),
            "How many lines of all batches may be at the engines at once.");
}

}  // namespace warmroute
