//! Takes the place of the crate `js-sys`, whose imports only a browser can satisfy.
//!
//! oxc asks it for the date to answer a browserslist query, and the engine makes none. `Date` has
//! no values, so only the two functions that would make one can be reached at all.

pub enum Date {}

impl Date {
    pub fn now() -> f64 {
        unreachable!("the engine makes no browserslist query")
    }

    pub fn new_0() -> Self {
        unreachable!("the engine makes no browserslist query")
    }

    pub fn set_time(&self, _: f64) {}

    pub fn get_full_year(&self) -> u32 {
        match *self {}
    }

    pub fn get_month(&self) -> u32 {
        match *self {}
    }

    pub fn set_full_year_with_month(&self, _: u32, _: i32) -> f64 {
        match *self {}
    }
}
