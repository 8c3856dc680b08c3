//! Names that are not Rust's, or that become the same in Rust.

use agentml_runtime::serde_json::json;

agentml_runtime::agentml!("charts/größe type.aml");

#[test]
fn each_name_keeps_its_own_meaning() {
    for (event, state) in [("x-y", "x-y"), ("x_y", "x_y"), ("xY", "Self")] {
        let mut machine = größe_type::Machine::builder("c").start().unwrap();
        let payload =
            json!({"type": "a_b", "self": "", "a-b": 3, "a_b": 4, "aB": 5, "größe": 6, "1": 7});
        machine.send_json("fn", payload).unwrap();
        assert_eq!(crate::data(&machine)["match"], "a_b,3,4,5,6,1,2,1,2");
        machine.send_json(event, json!(null)).unwrap();
        assert!(machine.active().map(größe_type::State::id).eq([state]));
        assert!(machine.output().is_some());
    }
}
