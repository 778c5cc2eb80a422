"""What every layer needs: errors, compilation, threads, progress and safe writing."""

from typing import TYPE_CHECKING

from nearkin._runtime.imports import import_module, lazy_exports

if TYPE_CHECKING:
    from nearkin._runtime.arrays import (
        ArrayOf,
        Bools,
        Bools2D,
        Floats,
        Floats2D,
        Floats3D,
        Int32s,
        Int32s2D,
        Ints,
        Ints2D,
        Reals,
        Reals2D,
        Singles,
        Singles2D,
        UInt8s,
        UInt8s2D,
        UInt16s,
        UInt32s,
        UInt32s2D,
        UInt64s,
        UInt64s2D,
    )
    from nearkin._runtime.batch import compile_packages, compiling_ahead, prepare
    from nearkin._runtime.blas import row_products
    from nearkin._runtime.cache import cache_folder
    from nearkin._runtime.compiler import jit
    from nearkin._runtime.deadline import OutOfTime, is_overdue, time_limit
    from nearkin._runtime.errors import (
        ModelFileError,
        NearkinError,
        NearkinWarning,
        command_line_wording,
        counted,
        gaps_option,
        keeping_notices,
        kind_option,
        listing,
        notify,
        option,
        printable,
        quietly,
        quoted,
        readable,
        row_label,
        setting,
        unknown,
        worded,
    )
    from nearkin._runtime.files import PathLike, atomic_write
    from nearkin._runtime.interrupt import exit_on_signal, printed_on_interrupt
    from nearkin._runtime.lanes import (
        LANES,
        STEPS_PER_CALL,
        Lanes,
        any_lane,
        as_bits,
        as_floats,
        count_ones,
        lane_array,
        least,
        load,
        most,
        multiply_add,
        rounded,
        spread,
        store,
        where,
    )
    from nearkin._runtime.memory import prefetch, reshaped
    from nearkin._runtime.progress import Advance, announce, announcing, listening, track
    from nearkin._runtime.properties import cached_property
    from nearkin._runtime.terminal import harmless, one_line
    from nearkin._runtime.threads import (
        batches,
        checkpoint,
        map_folds,
        parallel_map,
        read_ahead,
        refuse_after_fork,
        single_threaded,
        single_threaded_blas,
        thread_count,
    )
    from nearkin._runtime.version import __version__
    from nearkin._runtime.words import (
        WORD,
        add_pair,
        bits_within,
        compare_and_swap,
        fill_where,
        list_bits,
        poll,
        publish,
    )
else:
    __getattr__, __all__ = lazy_exports(__name__)
