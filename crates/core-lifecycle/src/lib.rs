//! Start-up and shut-down order.
