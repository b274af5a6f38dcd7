#pragma once

#include <array>

namespace vramwhy {

// Where torchrun, Open MPI, PMIx, MPICH and Slurm put a process's rank. The innermost launcher comes first.
constexpr std::array kRankVariables{"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

}  // namespace vramwhy
