agentml_runtime::agentml!("shop.aml");

fn main() {
    let _ = |event: shop::Event| match event {
        shop::Event::Close => {}
    };
}
