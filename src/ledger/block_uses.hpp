#pragma once

#include <map>
#include <vector>

#include "ledger/backing.hpp"
#include "ledger/gpus.hpp"

namespace vramwhy {

// What a call is about, as far as the ledger can tell from its handle.
struct CallSubject {
  StringId kernel = 0, code_owner = 0;
};

// Decides what each block is for, from the hooked call that its thread was in.
class BlockUses {
 public:
  void begin_call(uint32_t thread, const event::CallBegin& call, StringId name, CallSubject subject);
  void end_call(uint32_t thread, uint64_t context, BackingTable& backing, GpuTable& gpus);

  void block_made(uint32_t thread, Block& block);
  void block_freed(uint32_t thread, const Block& block);

  // The call that is about to end has made this object.
  void object_made(uint32_t thread, const event::Create& object, StringId call, BackingTable& backing);

 private:
  struct OpenCall {
    event::CallBegin begin;
    StringId name;
    CallSubject subject;
    std::vector<uint64_t> blocks;
    bool freed_local_memory = false;
  };

  OpenCall* innermost(uint32_t thread);

  std::map<uint32_t, std::vector<OpenCall>> calls_;  // by thread
};

}  // namespace vramwhy
