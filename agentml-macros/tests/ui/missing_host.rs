agentml_runtime::agentml!("shop.aml");

use agentml_runtime::{Call, HostError};

struct Shop;

impl shop::Host for Shop {
    async fn find_order(&self, _: shop::FindOrderArgs, _: Call) -> Result<(), HostError> {
        Ok(())
    }
}

fn main() {
    let _ = shop::Session::builder().start();
}
