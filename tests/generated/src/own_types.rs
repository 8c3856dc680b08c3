//! A document that a build script compiles can name a type of the crate that it goes into.

agentml_runtime::include_agent!("cents");

pub(crate) type Cents = std::num::NonZeroU16;

#[test]
fn the_crate_goes_by_its_name_or_by_crate() {
    let machine = cents::Machine::builder("c").start().unwrap();
    assert_eq!((machine.data().by_name, machine.data().by_crate), (Cents::new(1), Cents::new(3)));
}
