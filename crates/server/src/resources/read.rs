//! Get and list.

use std::time::Instant;

use keelson_object::Status;
use keelson_registry::{Answer, Freshness};

use super::{Route, options};
use crate::reply::{self, Response, Shape};

impl Route {
    /// The response that carries one object.
    pub(super) fn answer(&self, code: u16, answer: &Answer) -> Result<Response, Status> {
        self.request.exchange.audit().inspect(|record| record.answered(answer));
        let body =
            reply::encode_answer(self.style, self.collection.body_of(&self.subresource), answer, Shape::Complete)?;
        Ok(reply::compress(&self.request.head.headers, reply::respond(code, self.style.content_type(), body)))
    }

    /// The response that carries a list.
    pub(super) fn answer_list(&self, listing: keelson_registry::Listing) -> Result<Response, Status> {
        let exchange = &self.request.exchange;
        exchange.audit().inspect(|record| record.listed(self.collection.resource(), &listing, &exchange.trail));
        Ok(reply::compress(&self.request.head.headers, reply::list(self.style, self.collection.clone(), listing)?))
    }
}

pub(super) async fn get(route: &Route) -> Result<Response, Status> {
    let freshness = options::resource_version(&route.request.info.query)?.map_or(Freshness::Latest, Freshness::AtLeast);
    let began = Instant::now();
    let entry = route.collection.get(&route.namespace, &route.name, freshness).await;
    route.request.exchange.trail.step("Read the cache", began, &[]);
    route.answer(200, &route.collection.show(&route.subresource, entry?)?)
}

pub(super) async fn list(route: &Route) -> Result<Response, Status> {
    let filter = options::filter(route, false)?;
    let began = Instant::now();
    let listing = route.collection.list(&filter, &options::for_list(&route.request.info.query)?).await;
    route.request.exchange.trail.step("Read the cache", began, &[]);
    route.answer_list(listing?)
}
