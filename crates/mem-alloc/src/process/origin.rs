//! Whether a pointer to code is still good, where a value must keep one.
//!
//! Generic code lies in the image that names its types, which need not be the one with Keel's
//! statics: a game and its host may share Keel as a dynamic library. So each type has a function
//! here, which is compiled beside that type's other code and is called when that is unloaded.
//!
//! Invariant:
//! 1. Each of `Loads::buckets` is a chain of `Seat`.

/// One load of the code that was compiled for some type. The default is never unloaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u32);

impl Origin {
    /// The caller's, which must be generic over `T`.
    #[inline(always)]
    #[must_use]
    #[allow(clippy::extra_unused_type_parameters, reason = "without std nothing is unloaded")]
    pub fn of_code_for<T: ?Sized>() -> Self {
        #[cfg(all(feature = "std", not(loom)))]
        if super::linkage::may_be_unloaded() {
            return Self(libraries::number_for::<T>());
        }
        Self(0)
    }

    /// Whether its code can still be called.
    #[inline]
    #[must_use]
    pub fn is_loaded(self) -> bool {
        cfg_select! {
            all(feature = "std", not(loom)) => { self.0 == 0 || libraries::is_loaded(self.0) }
            _ => { self.0 == 0 }
        }
    }
}

#[cfg(all(feature = "std", not(loom)))]
mod libraries {
    use core::any::type_name;
    use core::hint::black_box;
    use core::sync::atomic::Ordering::SeqCst;
    use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

    use super::super::ProcessWide;
    use super::super::chain::Chain;
    use crate::os::image;

    /// A number's low bits say which bucket has its seat.
    const BUCKETS: usize = 32;

    /// Both are 0 in a seat that is vacant.
    struct Seat {
        /// The address of a type's [`leave`].
        code: AtomicUsize,
        number: AtomicU32,
    }

    #[derive(Default)]
    struct Loads {
        count: AtomicU32,
        buckets: [AtomicPtr<()>; BUCKETS],
    }

    // SAFETY: the name is only used here, and the addresses in the seats are never followed.
    static LOADS: ProcessWide<Loads> = unsafe { ProcessWide::new("loads", Loads::default) };

    fn chain(bucket: usize) -> Chain<'static, Seat> {
        // SAFETY: invariant 1.
        unsafe { Chain::at(&LOADS.get().buckets[bucket % BUCKETS]) }
    }

    /// Functions are aligned to 16 bytes.
    fn bucket_of(code: usize) -> usize {
        code / 16 % BUCKETS
    }

    fn seats_of(code: usize) -> impl Iterator<Item = &'static Seat> {
        let seats = chain(bucket_of(code)).links().map(|link| &link.value);
        seats.filter(move |seat| seat.code.load(SeqCst) == code)
    }

    #[inline(always)]
    pub(super) fn number_for<T: ?Sized>() -> u32 {
        let handler: extern "C" fn() = leave::<T>;
        find_number(handler as usize).unwrap_or_else(|| {
            // This call ties the handler to the image that it is compiled into.
            image::at_unload(handler);
            take_number(handler as usize)
        })
    }

    #[inline(never)]
    extern "C" fn leave<T: ?Sized>() {
        // Functions that are alike can be merged, and one might then have two addresses.
        black_box(type_name::<T>());
        vacate(leave::<T> as extern "C" fn() as usize);
    }

    fn find_number(code: usize) -> Option<u32> {
        seats_of(code).map(|seat| seat.number.load(SeqCst)).find(|&number| number != 0)
    }

    /// Without memory for a seat, the code counts as unloaded, which is safe.
    #[cold]
    fn take_number(code: usize) -> u32 {
        let count = LOADS.get().count.fetch_add(1, SeqCst) % (u32::MAX / BUCKETS as u32) + 1;
        let number = count * BUCKETS as u32 + bucket_of(code) as u32;
        let take = |seat: &Seat| seat.code.compare_exchange(0, code, SeqCst, SeqCst).is_ok();
        let make = || Some(Seat { code: code.into(), number: 0.into() });
        if let Some(seat) = chain(bucket_of(code)).find_or_push(take, make) {
            seat.number.store(number, SeqCst);
        }
        number
    }

    fn vacate(code: usize) {
        for seat in seats_of(code) {
            seat.number.store(0, SeqCst);
            seat.code.store(0, SeqCst);
        }
    }

    pub(super) fn is_loaded(number: u32) -> bool {
        chain(number as usize).links().any(|link| link.value.number.load(SeqCst) == number)
    }
}
