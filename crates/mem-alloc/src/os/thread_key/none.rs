//! Where there are no keys, neither type has a value. Nothing is unloaded there either, so std's
//! thread locals serve.

pub(crate) enum ThreadKey {}

impl ThreadKey {
    pub(crate) fn new() -> Option<Self> {
        None
    }

    pub(crate) fn get(&self) -> *const Tenancy {
        match *self {}
    }

    /// # Safety
    ///
    /// None here; the signature is that of the other platforms.
    pub(crate) unsafe fn set(&self, _tenancy: *const Tenancy) -> bool {
        match *self {}
    }
}

pub(crate) struct Tenancy(ThreadKey);

impl Tenancy {
    pub(crate) fn new() -> Option<Self> {
        ThreadKey::new().map(Self)
    }

    pub(crate) fn try_take(&self) -> bool {
        match self.0 {}
    }

    /// # Safety
    ///
    /// As for [`ThreadKey::set`].
    pub(crate) unsafe fn leave(&self) {
        match self.0 {}
    }
}
