/** Finds and opens an MPI library, and hides the differences between Open MPI's ABI and MPICH's. */

/** Handles are pointers in Open MPI and ints in MPICH; on 64-bit machines either is passed as one word. */
const HANDLE = "u64";

const FUNCTIONS = {
  MPI_Init_thread: { parameters: ["pointer", "pointer", "i32", "buffer"], result: "i32" },
  MPI_Finalize: { parameters: [], result: "i32" },
  MPI_Abort: { parameters: [HANDLE, "i32"], result: "i32" },
  MPI_Comm_rank: { parameters: [HANDLE, "buffer"], result: "i32" },
  MPI_Comm_size: { parameters: [HANDLE, "buffer"], result: "i32" },
  MPI_Get_processor_name: { parameters: ["buffer", "buffer"], result: "i32" },
  MPI_Allreduce: { parameters: [HANDLE, "buffer", "i32", HANDLE, HANDLE, HANDLE], result: "i32" },
  MPI_Allgather: { parameters: ["buffer", "i32", HANDLE, "buffer", "i32", HANDLE, HANDLE], result: "i32" },
  MPI_Alltoallv: {
    parameters: ["buffer", "buffer", "buffer", HANDLE, "buffer", "buffer", "buffer", HANDLE, HANDLE],
    result: "i32",
  },
  MPI_Bcast: { parameters: ["buffer", "i32", HANDLE, "i32", HANDLE], result: "i32" },
  // Linux's C library has this, and MPI links to that.
  sched_getaffinity: { parameters: ["i32", "u64", "buffer"], result: "i32", optional: true },
} as const;

/** For each handle, the symbol whose address it is in Open MPI, and its value in MPICH. */
const HANDLES = {
  world: ["ompi_mpi_comm_world", 0x44000000n],
  byte: ["ompi_mpi_byte", 0x4c00010dn],
  int32: ["ompi_mpi_int32_t", 0x4c000439n],
  int64: ["ompi_mpi_int64_t", 0x4c00083an],
  float32: ["ompi_mpi_float", 0x4c00040an],
  float64: ["ompi_mpi_double", 0x4c00080bn],
  max: ["ompi_mpi_op_max", 0x58000001n],
  min: ["ompi_mpi_op_min", 0x58000002n],
  sum: ["ompi_mpi_op_sum", 0x58000003n],
} as const;

const OPEN_MPI_FILES = ["libmpi.so.40", "libmpi.40.dylib", "/opt/homebrew/lib/libmpi.40.dylib"];
const MPICH_FILES = ["libmpich.so.12", "libmpi.so.12", "libmpi.12.dylib", "/opt/homebrew/lib/libmpi.12.dylib"];

/** An open MPI library. */
export interface MpiLibrary {
  readonly path: string;
  readonly functions: Deno.DynamicLibrary<typeof FUNCTIONS>["symbols"];
  readonly handles: Readonly<Record<keyof typeof HANDLES | "inPlace", bigint>>;
}

function open(path: string): MpiLibrary {
  const functions = Deno.dlopen(path, FUNCTIONS).symbols;
  const entries = Object.entries(HANDLES);
  let values: [string, bigint][];
  try {
    const wanted = Object.fromEntries(entries.map(([key, [name]]) => [key, { name, type: "pointer" as const }]));
    const addresses = Object.entries(Deno.dlopen(path, wanted).symbols);
    values = [["inPlace", 1n], ...addresses.map(([key, at]): [string, bigint] => [key, Deno.UnsafePointer.value(at)])];
  } catch {
    // Only Open MPI has those symbols.
    values = [["inPlace", 2n ** 64n - 1n], ...entries.map(([key, [, value]]): [string, bigint] => [key, value])];
  }
  return { path, functions, handles: Object.fromEntries(values) as MpiLibrary["handles"] };
}

/** How many processes the launcher says that it started, if there is one. */
export function launchedCount(): number | undefined {
  const counts = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].map((name) => Deno.env.get(name));
  return counts.filter(Boolean).map(Number)[0];
}

/** Opens the library at `path`, or else the one that JAXTS_MPI_LIBRARY names, or else the launcher's own kind. */
export function openMpiLibrary(path: string | undefined): MpiLibrary {
  if (typeof Deno === "undefined" || !Deno.dlopen) {
    throw new TypeError("distributed.initialize: MPI is loaded through Deno's FFI; run the program with deno run -A");
  }
  const chosen = path ?? Deno.env.get("JAXTS_MPI_LIBRARY");
  const isMpich = Deno.env.has("PMI_SIZE") && !Deno.env.has("OMPI_COMM_WORLD_SIZE");
  const usual = isMpich ? [...MPICH_FILES, ...OPEN_MPI_FILES] : [...OPEN_MPI_FILES, ...MPICH_FILES];
  const candidates = chosen ? [chosen] : [...usual, "libmpi.so"];
  let cause: unknown;
  for (const candidate of candidates) {
    try {
      return open(candidate);
    } catch (error) {
      if (error instanceof Deno.errors.NotCapable) throw error;
      cause ??= error;
    }
  }
  throw new Error(
    `distributed.initialize: cannot load an MPI library (tried ${candidates.join(", ")}); install one with ` +
      `"sudo apt-get install openmpi-bin" or "brew install open-mpi", or set JAXTS_MPI_LIBRARY to its path`,
    { cause },
  );
}
