#pragma once

#include "collector/address_space.hpp"

namespace vramwhy {

// Makes the Code event for a module, from its image in the file that holds it. `path` is empty unless the
// program loaded it by one.
Event describe_module(const event::DefineCode& module, const std::string& path, int pid,
                      const AddressSpace& addresses, SymbolBuilder& symbols);

}  // namespace vramwhy
